"""The three text transforms, in Python. dlt is given the same `tidy`."""


def tidy(row):
    row["first_name"] = row["first_name"].upper()
    row["last_name"] = row["last_name"].upper()
    row["email"] = row["email"].lower()
    return row


def by_rows(people):
    return {"people": map(tidy, people)}


def by_frame(people: "DataFrame"):  # noqa: F821
    upper = {name: people[name].str.upper() for name in ("first_name", "last_name")}
    return {"people": people.assign(**upper, email=people["email"].str.lower())}
