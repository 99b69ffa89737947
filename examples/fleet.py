"""One stack for each shop, rolled out in waves.

    python examples/fleet.py plan | up [--allow-disruptive] | drift | destroy

It uses the Pulumi backend that you are logged in to. To rehearse it:

    steady-gke sandbox run --dir .sandbox --kubernetes light -- python examples/fleet.py up
"""

import argparse
import json
import sys

from steady_gke.automation import InvalidInput, Outcome, Progress, Stack, StackError, in_waves, rollout, to_json

DEFAULTS = {
    "project_id": "acme-demo",
    "region": "europe-west4",
    "network": "shop-net",
    "subnetwork": "shop-nodes",
    "ip_range_pods": "pods",
    "remove_default_node_pool": True,
    "deletion_protection": False,  # Leave it on for anything that matters.
}
# The first is the canary.
MOST_NODES = {"shop-canary": 2, "shop-north": 10, "shop-south": 6}


def stack_of(shop):
    pool = {"name": "work", "machine_type": "e2-standard-4", "max_count": MOST_NODES[shop]}
    return Stack(shop, {"defaults": DEFAULTS, "clusters": {shop: {"node_pools": [pool]}}}, project="shops")


def show(stack, event):
    if isinstance(event, Outcome | Progress):
        print(f"{stack}: {event.state if isinstance(event, Outcome) else event.text}", file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["plan", "up", "drift", "destroy"])
    parser.add_argument("--allow-disruptive", action="store_true")
    options = parser.parse_args()
    stacks = [stack_of(shop) for shop in MOST_NODES]
    waves = in_waves(stacks, 1, 5)

    match options.action:
        case "plan":
            plan = rollout(waves, preview=True)
            plan.raise_on_failure()
            print(json.dumps(to_json(plan.disruptions), indent=2))
            return 3 if plan.disruptions and not options.allow_disruptive else 0
        case "up":
            done = rollout(waves, concurrency=5, allow_disruptive=options.allow_disruptive, on_event=show)
            done.raise_on_failure()
            for outcome in done.outcomes:
                print(outcome.stack, outcome.result.clusters[outcome.stack]["endpoint"])
        case "drift":
            found = [drift for drift in map(Stack.drift, stacks) if drift.differences or drift.unread]
            print(json.dumps(to_json(found), indent=2))
            return 3 if found else 0
        case "destroy":
            for stack in reversed(stacks):
                try:
                    stack.destroy()
                except InvalidInput as error:  # A rollout that halted has not made its later stacks.
                    print(error.summary, file=sys.stderr)
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except StackError as error:
        sys.exit(str(error))
