from pathlib import Path

from wiregate.engine.area import Area, Suite

SUITE = Suite(
    "webhook",
    "A delivery counts only if it is fresh, and signed with a key that is listed.",
    modules=("wiregate_webhook.cases",),
    needs=("webhook.verify",),
    profiles=("webhook-receiver",),
)
AREA = Area(
    (SUITE,),
    spec=Path(__file__).with_name("spec"),
    adapters={"webhook": "wiregate_webhook.reference"},
)
