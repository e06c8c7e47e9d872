import os

# The live suite needs a framework. `make conformance` names one in each of its environments.
collect_ignore = [] if os.environ.get("UNITRACE_LIVE") else ["live"]
