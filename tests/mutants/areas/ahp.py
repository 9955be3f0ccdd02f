from tests.mutants.areas.ahp_mutants import (
    host,
    mocha_hosts,
    mocha_leases,
    mocha_turns,
    protocol,
    registry,
)

MUTANTS = [
    mutant
    for module in (protocol, registry, mocha_hosts, mocha_leases, mocha_turns, host)
    for mutant in module.MUTANTS
]
