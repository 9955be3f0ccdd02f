"""What every suite stands on: rules, cases, targets, generation, and the verdict."""
