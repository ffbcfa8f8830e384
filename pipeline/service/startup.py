"""The Python steps of docker/start, run as `python -m pipeline.service.startup STEP`.

The health check must start quickly, so a step that needs more than the standard library
imports it itself.
"""

import argparse
import json
import os
import sys
from pathlib import Path
from urllib.request import urlopen

HEALTH_TIMEOUT_SECONDS = 10


def check_config() -> None:
    """Exit with a message if the service's config has a mistake."""
    from pipeline.workflows.config import load_config

    try:
        load_config(Path(os.environ["TAGVEC_CONFIG"]))
    except ValueError as error:
        sys.exit(f"error: {error}")


def create_buckets() -> None:
    """Create the S3 buckets of the store and of the releases, unless they exist."""
    import fsspec

    for variable in ("TAGVEC_BUCKET", "TAGVEC_RELEASES_BUCKET"):
        if os.environ.get(variable):
            fsspec.filesystem("s3").makedirs(os.environ[variable], exist_ok=True)


def print_passwords() -> None:
    """Print the passwords file of Airflow's simple auth manager."""
    passwords = {"admin": os.environ["TAGVEC_ADMIN_PASSWORD"]}
    sys.stdout.write(json.dumps(passwords) + "\n")


def check_api_server() -> None:
    """Raise an error unless Airflow's API server answers on this machine."""
    port = os.environ["AIRFLOW__API__PORT"]
    url = f"http://127.0.0.1:{port}/api/v2/monitor/health"
    urlopen(url, timeout=HEALTH_TIMEOUT_SECONDS).close()


def check_server() -> None:
    """Raise an error unless `tagvec serve` answers on this machine."""
    urlopen("http://127.0.0.1:8000/health", timeout=HEALTH_TIMEOUT_SECONDS).close()


STEPS = {
    "check-config": check_config,
    "create-buckets": create_buckets,
    "print-passwords": print_passwords,
    "check-api-server": check_api_server,
    "check-server": check_server,
}


def main() -> None:
    """Run the step that the command line names. Its settings come from the environment."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=STEPS)
    step = STEPS[parser.parse_args().step]
    step()


if __name__ == "__main__":
    main()
