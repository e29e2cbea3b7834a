"""EventBridge Scheduler's expressions."""

Schedule = str
