from datetime import UTC, datetime

import pandas as pd


def join(policies: pd.DataFrame, holders: pd.DataFrame, batch_time: datetime) -> dict[str, pd.DataFrame]:
    # A left join keeps a policy with no holder, for the destination to reject. A repeated holder raises.
    detailed = policies.merge(holders, on="holder_id", how="left", validate="many_to_one")
    # The batch's day and not today, so that a reload gives the same rows.
    day = pd.Timestamp(batch_time.astimezone(UTC).date())
    detailed["days_since_start"] = (day - detailed["start_date"]).dt.days
    totals = detailed.groupby("product", as_index=False).agg(
        policies=("policy_id", "count"), premium=("premium", "sum")
    )
    return {"detailed": detailed, "totals": totals}
