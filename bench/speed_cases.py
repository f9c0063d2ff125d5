"""What speed.py times."""

from dataclasses import dataclass

Size = tuple[int, int]

# Heights and widths of the scene. Sides with a large prime factor are the hard ones for a Fourier transform.
TINY, FACE, ONE, THREE, TWELVE, FORTY_EIGHT = (
    (64, 64),
    (256, 256),
    (866, 1154),
    (1500, 2000),
    (3000, 4000),
    (6000, 8000),
)
PRIME_ONE, PRIME_TWELVE, STRIP, COLUMN = (863, 1153), (2999, 4001), (20, 50000), (50000, 20)
SMALL, USUAL = (TINY, ONE), (TINY, ONE, THREE, TWELVE)


@dataclass(frozen=True)
class Case:
    """Settings are NAME=VALUE words, as one_job.c lists them. Files are named without a suffix."""

    name: str
    problem: str  # How the input is made from the scene.
    settings: str | None = None  # By default the problem's, without what a user would not know.
    sizes: tuple[Size, ...] = USUAL
    peers: tuple[str, ...] = ()  # Functions of speed_peers.py.
    command: str = "restore"
    format: str = "png"
    grey: bool = False
    scene: str = "photos"  # Or "floats", the same on 0..1; or "lamps", with lights far above white.

    def words(self) -> list[str]:
        if self.settings is not None:
            return self.settings.split()
        return [word for word in self.problem.split() if word.partition("=")[0] not in ("noise", "camera")]


SHAKE, DISK = "kernel=levin4 noise=0.025", "blur=disk:4 noise=0.025"
PERIODIC = f"{DISK} boundary=periodic"
DECONVOLVERS = ("richardson_lucy", "wiener")
ABLATIONS = ("sc0", "sc", "vm0", "vm", "nc", "pc")
DEEPINV = ("dps", "diffpir", "ddrm")


def method(name: str, problem: str = PERIODIC, label: str = "") -> Case:
    peers = (f"deepinv_{name}",) if name in DEEPINV and not label else ()
    sizes = (TINY,) if name in ABLATIONS else (TINY, FACE) if label else (TINY, FACE, ONE)
    return Case(name + label, problem, f"{problem} method={name} preset=paper calls=20", sizes, peers)


def prior(name: str, sizes: tuple[Size, ...]) -> Case:
    return Case(name, PERIODIC, f"{PERIODIC} prior={name} calls=4", sizes, ("deepinv_prior",))


def simulation(name: str, problem: str, peer: str = "") -> Case:
    return Case(name, "", problem, peers=(peer,) if peer else (), command="degrade", format="npy", scene="floats")


def file_format(suffix: str) -> Case:
    """Degrading by nothing reads the file and writes it again."""
    return Case(suffix, "noise=0.01", "", peers=() if suffix == "heic" else ("copy",), command="degrade", format=suffix)


GROUPS = {
    "sizes": [
        Case("shake", SHAKE, sizes=(TINY, FACE, ONE, THREE, TWELVE, FORTY_EIGHT), peers=DECONVOLVERS),
        Case("shake, awkward sides", SHAKE, sizes=(PRIME_ONE, STRIP, COLUMN)),
        Case("shake, grey", SHAKE, sizes=(*SMALL, THREE), peers=DECONVOLVERS, grey=True),
    ],
    "operators": [
        Case("denoising", "noise=0.05", peers=("non_local_means", "total_variation")),
        Case("denoising, level stated", "noise=0.05", "noise=0.05"),
        Case("blur, only rounding", "blur=disk:4", peers=DECONVOLVERS),
        Case("blur, 255 wide", "blur=disk:127 noise=0.025", sizes=USUAL, peers=DECONVOLVERS),
        Case("blur, 255 wide, only rounding", "blur=disk:127", sizes=(ONE,)),
        Case("enlarging by 2", "scale=2 noise=0.01", peers=("bicubic",)),
        Case("enlarging by 4, prime", "scale=4 noise=0.01", sizes=((4 * 211, 4 * 293),), peers=("bicubic",)),
        Case("blur and enlarging", "blur=disk:3 scale=2 noise=0.025"),
        Case("scratches", "mask=scratches", peers=("biharmonic",)),
        Case("specks of dust", "mask=dust", sizes=(ONE, TWELVE), peers=("biharmonic",)),
        Case("half the pixels lost", "mask=half", sizes=SMALL, peers=("biharmonic",)),
        Case("blur and scratches", f"{DISK} mask=scratches", sizes=SMALL),
        Case(
            "own matrix", "matrix=matrix noise=0.01", "matrix=matrix noise=0.01", ((32, 32), TINY), ("lsqr",), grey=True
        ),
        Case("own functions", "functions noise=0.01", "functions noise=0.01", SMALL),
    ],
    "boundaries": [
        Case("periodic", PERIODIC, sizes=(*SMALL, PRIME_ONE, PRIME_TWELVE), peers=("wiener",)),
        Case("mirror", f"{DISK} boundary=mirror", sizes=(*SMALL, PRIME_TWELVE)),
    ],
    "instruments": [
        Case("camera", "blur=disk:4 camera", format="jpg", peers=DECONVOLVERS),
        Case("camera, inexact kernel", "blur=disk:4 camera", "blur=disk:4.5", (THREE, TWELVE), format="jpg"),
        Case("camera, auto", "blur=random-shake camera", "blur=auto", (FACE, ONE, THREE), format="jpg"),
        Case("camera, disk:auto", "blur=disk:4 camera", "blur=disk:auto", SMALL, format="jpg"),
        Case("camera, line:auto", "blur=line:15,40 camera", "blur=line:auto", SMALL, format="jpg"),
        Case(
            "camera, with lamps",
            "blur=disk:4 camera range=0,1",
            "blur=disk:4",
            (ONE, THREE, TWELVE),
            format="jpg",
            scene="lamps",
        ),
        Case("photon counts", "blur=gaussian:2 gain=1", peers=("richardson_lucy",)),
    ],
    "outputs": [
        Case("bounds", SHAKE, "kernel=levin4 bounds"),
        Case("report", SHAKE, "kernel=levin4 report"),
        Case("a sample", SHAKE, "kernel=levin4 samples=1", (TINY, FACE)),
    ],
    "methods": [
        *(method(name) for name in ("imex", *DEEPINV, "red-diff", "mgps", "daps", *ABLATIONS)),
        *(method(name, DISK, ", unknown boundary") for name in ("imex", "dps", "diffpir", "red-diff", "mgps", "daps")),
    ],
    "priors": [
        Case("builtin, exact", SHAKE, "kernel=levin4 precision=exact", SMALL),
        prior("cifar", ((32, 32), TINY)),
        prior("drunet", (TINY, FACE)),
        prior("ffhq", (FACE,)),
        prior("imagenet", (FACE,)),
    ],
    "simulating": [
        simulation("blur", "kernel=levin4", "convolve"),
        simulation("blur, 255 wide", "blur=disk:127", "convolve"),
        simulation("reduction", "scale=2", "reduce"),
        simulation("noise", "noise=0.05", "add_noise"),
        simulation("photon counts", "gain=0.004", "count_photons"),
        simulation("camera", "blur=disk:4 camera"),
    ],
    "metrics": [
        Case("PSNR and SSIM", "noise=0.05", "truth=x", peers=("scores",), command="compare", format="npy"),
        Case("LPIPS", "noise=0.05", "truth=x heads backbone", (TINY, FACE, ONE), ("lpips",), "compare", "npy"),
    ],
    "formats": [file_format(suffix) for suffix in ("png", "jpg", "tif", "webp", "heic", "avif", "fits", "npy")],
}
