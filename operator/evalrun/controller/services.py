"""What every step works with."""

from evalrun.api.base import Json
from evalrun.controller.cache import Cache
from evalrun.controller.events import Events
from evalrun.controller.manifests.access import build_access
from evalrun.controller.plans.keeper import PlanKeeper
from evalrun.controller.recent import Recent
from evalrun.controller.settings import Settings
from evalrun.kube.client import ApiError, Kube
from evalrun.kube.resources import Resource

# Less than it takes to delete a namespace and make it again.
_ACCESS_SECONDS = 4


class Services:
    def __init__(self, kube: Kube, cache: Cache, keeper: PlanKeeper, settings: Settings) -> None:
        self.kube = kube
        self.cache = cache
        self.keeper = keeper
        self.settings = settings
        self.events = Events(kube)
        self._access: Recent[tuple[str, str], None] = Recent(self._grant, _ACCESS_SECONDS)

    async def grant_access(self, namespace: str, account: str) -> None:
        """Let the account write the namespace's pages."""
        await self._access.get((namespace, account))

    async def ensure(self, resource: Resource, body: Json) -> Json:
        """Create the object, or return the one that has its name already."""
        try:
            return await self.kube.create(resource, body)
        except ApiError as error:
            metadata = body["metadata"]
            if error.conflict and (found := await self.kube.get(resource, metadata["namespace"], metadata["name"])):
                return found
            raise

    async def _grant(self, grantee: tuple[str, str]) -> None:
        for resource, body in build_access(*grantee):
            await self.ensure(resource, body)
