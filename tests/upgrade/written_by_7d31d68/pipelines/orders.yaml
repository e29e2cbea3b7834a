sources:
  orders:
    http:
      url: ${env:ORDERS_URL}
      retries: 0
      paging: page_number
      incremental: {field: id, param: after}
destinations:
  - {table: orders, mode: append}
