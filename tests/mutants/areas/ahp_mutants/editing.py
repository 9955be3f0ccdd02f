from tests.mutants.mutant import mutant


def editor(rules):
    """Makes mutants of `wiregate_ref.ahp` for the rules with this prefix."""

    def edit(name, rule, module, old, new, *also, **options):
        more = [(f"ahp.{other}", before, after) for other, before, after in also]
        return mutant(name, f"{rules}.{rule}", f"ahp.{module}", old, new, also=more, **options)

    return edit
