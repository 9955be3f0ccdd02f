from tests.mutants.areas.remote_parts import calls, lifecycle, routes, server

MUTANTS = [*calls.MUTANTS, *routes.MUTANTS, *lifecycle.MUTANTS, *server.MUTANTS]
