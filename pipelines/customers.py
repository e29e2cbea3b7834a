from collections.abc import Iterable, Iterator
from typing import Any

Row = dict[str, Any]


def tidy(customers: Iterable[Row]) -> dict[str, Iterator[Row]]:
    # A generator holds one row at a time, whatever the file's size.
    return {"tidied": (_tidied(customer) for customer in customers)}


def _tidied(customer: Row) -> Row:
    """Values arrive typed by `columns:`, so age is an int already. An empty field is None."""
    first, last, email = customer["first_name"], customer["last_name"], customer["email"]
    return customer | {
        "first_name": first and first.upper(),
        "last_name": last and last.upper(),
        "email": email and email.lower(),
    }
