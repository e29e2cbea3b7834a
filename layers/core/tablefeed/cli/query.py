"""tablefeed query"""

import argparse
import json

from tablefeed.cli import options
from tablefeed.cli.output import show, show_json, table

EXAMPLE = 'tablefeed query "select * from orders" --local'


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sql", metavar="QUERY", help="one query; it cannot write")
    options.add_count(parser, "--limit", 100, "rows")
    options.add_database(parser)


def main(arguments: argparse.Namespace) -> int:
    query = f"select row_to_json(q) as found from ({arguments.sql.strip().removesuffix(';')}\n) as q"
    as_text = "(select json_agg(array[key, value])::text from json_each_text(found))"
    with options.open_database(arguments) as database, database.connect() as session:
        session.run("begin read only")
        found = session.run(f"select {as_text} from ({query} limit {arguments.limit}) as limited")
    rows = [json.loads(pairs or "[]") for (pairs,) in found]
    if arguments.json:
        show_json({"status": "read", "error": None, "rows": list(map(dict, rows))})
    elif rows:
        show(table([name for name, _ in rows[0]], ([value for _, value in row] for row in rows)))
    else:
        show("No rows.")
    return 0
