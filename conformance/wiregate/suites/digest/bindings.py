"""The suite `digest-bindings`."""

from wiregate.engine.vectors import Vectors
from wiregate.suites.digest.guessing import diagnose
from wiregate.suites.digest.restating import under_its_own_binding

vectors = Vectors("digest", diagnose, under_its_own_binding)
