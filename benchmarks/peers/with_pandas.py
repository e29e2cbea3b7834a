"""pandas `to_sql` or awswrangler, both with multi-row inserts. Arguments: database URL, file, which."""

import sys
from urllib.parse import urlsplit

import pandas


def main(url, file, which):
    frame = pandas.read_csv(file, dtype={"balance": str}, parse_dates=["joined", "seen_at"])
    upper = {name: frame[name].str.upper() for name in ("first_name", "last_name")}
    frame = frame.assign(**upper, email=frame["email"].str.lower())
    if which == "pandas":
        import sqlalchemy

        with sqlalchemy.create_engine(
            url.replace("postgresql", "postgresql+psycopg2", 1)
        ).begin() as connection:
            connection.exec_driver_sql("truncate pandas.loaded")
            frame.to_sql(
                "loaded", connection, schema="pandas", if_exists="append", index=False, chunksize=5000
            )
        return
    import awswrangler
    import pg8000

    at = urlsplit(url)
    connection = pg8000.connect(at.username, at.hostname, at.path[1:], at.port, at.password)
    connection.cursor().execute("truncate awswrangler.loaded")
    awswrangler.postgresql.to_sql(frame, connection, "loaded", "awswrangler", mode="append", chunksize=1000)


main(*sys.argv[1:])
