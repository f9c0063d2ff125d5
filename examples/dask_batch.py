"""A batch on a Dask cluster. Each worker loads the prior once, and keeps it."""

import numpy as np
import pellucid
from dask.distributed import LocalCluster
from numpy.typing import NDArray
from panels import show
from skimage import data


def sharpen(y: NDArray) -> NDArray:
    return pellucid.restore(y, blur="disk:4", threads=1).image  # The cluster supplies the parallelism.


def sheet(images: list[NDArray]) -> NDArray:
    return np.vstack([np.hstack(images[:2]), np.hstack(images[2:])])


if __name__ == "__main__":
    photos = data.astronaut(), data.chelsea(), data.coffee(), data.rocket()
    truths = [photo[80:208, 160:288] / 255 for photo in photos]
    blurred = [pellucid.degrade(x, blur="disk:4", noise=0.01, seed=i).image for i, x in enumerate(truths)]

    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with cluster, cluster.get_client() as client:
        restored = client.gather(client.map(sharpen, blurred))

    show(sheet(truths), {"blurred": sheet(blurred), "restored": sheet(restored)})
