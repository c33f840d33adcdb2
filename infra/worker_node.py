"""One of cluster.py's Ray worker nodes: worker_node.py HEAD CPUS OBJECT_STORE_BYTES FOLDER.

`ray start` will not add a node that listens on 127.0.0.1 alone, so this starts one the way that
Ray's own test clusters do.
"""

import sys
import time

from ray._private.node import Node
from ray._private.parameter import RayParams

head, cpus, memory, folder = sys.argv[1:]
options = RayParams(
    gcs_address=head,
    num_cpus=int(cpus),
    object_store_memory=int(memory),
    temp_dir=folder,  # nodes that start together in one folder race for its sockets' names
    include_log_monitor=False,
    # Port 0 is any free one: the nodes share a machine.
    min_worker_port=0,
    max_worker_port=0,
    dashboard_agent_listen_port=0,
)
node = Node(options, head=False)
print("Ray runtime started.", flush=True)
while not node.dead_processes():
    time.sleep(1)
