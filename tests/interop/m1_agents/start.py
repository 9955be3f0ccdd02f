"""m1-agents as it is, with two routes for what its own API neither takes nor shows."""

import json
import sys
from pathlib import Path
from typing import Annotated
from uuid import UUID

from fastapi import Body, Depends, Response

sys.path.insert(0, str(Path(__file__).parents[4] / "shared/subjects/m1-agents"))
import server

app = server.app
User = Annotated[server.Principal, Depends(server.current)]


@app.post("/api/v1/test/sessions/{session_id}/proposals")
async def propose(session_id: UUID, call: Annotated[dict, Body()], user: User):
    """Its planner proposes only strings, which json.dumps happens to spell rightly."""
    server.propose(server.own_session(session_id, user), call["tool_name"], call["args"])


@app.get("/api/v1/test/actions/{action_id}/outcomes")
async def outcomes(action_id: UUID):
    stored = server.ACTIONS[action_id].result
    found = {"outcomes": [stored | (stored["result"] or {})] if stored else []}
    return Response(json.dumps(found), media_type="application/json")  # Escapes a lone surrogate.
