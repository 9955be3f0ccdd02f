"""A stand-in for a local app server, which a client under test starts as a program.

It holds a connection to the port that it is given, so that the runner sees it start and end.
"""

import json
import os
import socket
import sys

if __name__ == "__main__":
    with socket.create_connection(("127.0.0.1", int(sys.argv[1]))):
        for message in map(json.loads, sys.stdin):
            if message.get("method") == "wiregate/exit":
                break
            if "id" in message:
                result = {"account": None, "userAgent": "wiregate", "pids": [os.getpid()]}
                print(json.dumps({"id": message["id"], "result": result}), flush=True)
