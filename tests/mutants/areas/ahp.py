from tests.mutants.areas.ahp_mutants import host, mocha, protocol, registry

MUTANTS = [*protocol.MUTANTS, *registry.MUTANTS, *mocha.MUTANTS, *host.MUTANTS]
