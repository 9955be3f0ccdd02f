from tests.mutants.areas.pairing_mutants import client, control, relay, room

MUTANTS = [*client.MUTANTS, *control.MUTANTS, *room.MUTANTS, *relay.MUTANTS]
