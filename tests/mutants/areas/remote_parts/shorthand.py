from tests.mutants.mutant import mutant


def editor(suite):
    """Makes mutants for that suite's rules. Modules are named below `wiregate_ref.remote`."""

    def edit(name, rule, module, old, new, *also, **options):
        more = [(f"remote.{other}", before, after) for other, before, after in also]
        return mutant(name, f"{suite}.{rule}", f"remote.{module}", old, new, also=more, **options)

    return edit
