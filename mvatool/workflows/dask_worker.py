"""Dask's worker for our batch jobs: `python -m mvatool.workflows.dask_worker SCHEDULER ...`.

Left to itself it would listen on every interface, and aim at a public server to learn its address.
"""

import sys

from distributed.cli.dask_worker import main
from distributed.comm import get_address_host
from distributed.utils import get_ip

from mvatool.workflows.dask_clients import configured_for_us

if __name__ == "__main__":
    scheduler, *options = sys.argv[1:]
    if not any(option.startswith(("--host", "--interface", "--listen")) for option in options):
        options += ["--host", get_ip(get_address_host(scheduler))]  # the one that faces it
    configured_for_us()
    main([scheduler, *options])
