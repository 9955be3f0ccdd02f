from tests.mutants.areas.m1_roles import account, delivery, gate, server

MUTANTS = [*account.MUTANTS, *gate.MUTANTS, *delivery.MUTANTS, *server.MUTANTS]
