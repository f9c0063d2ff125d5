"""The caller's own operators, priors and progress functions."""

import itertools
import pickle
import sys

import numpy as np
import pellucid
import pytest
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

SHAPE = (8, 6, 3)
NOISE = 0.02


@pytest.fixture
def matrix():
    return np.random.default_rng(1).normal(size=(100, np.prod(SHAPE))) / 12


def functions(a):
    return (lambda x: a @ x.ravel()), (lambda y: (a.conj().T @ y).reshape(SHAPE))


def white_prior(z, tau, sd=0.2):
    return 0.5 + (z - 0.5) * sd**2 / (sd**2 + tau**2)


@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array, sparse.coo_matrix, aslinearoperator, functions])
@pytest.mark.parametrize("kind", ["real", "complex"])
def test_an_overdetermined_system_gives_its_solution(photo, wrap, kind):
    rng = np.random.default_rng(0)
    a = rng.normal(size=(400, 144)) / 20 if kind == "real" else rng.normal(size=(200, 144, 2)) @ [1, 1j] / 20
    x = photo[:8, :6] / 255
    y = pellucid.degrade(x, operator=wrap(a)).image
    np.testing.assert_allclose(y, a @ x.ravel(), atol=1e-5)
    result = pellucid.restore(y, operator=wrap(a), shape=SHAPE, noise=1e-4, residual=True)
    np.testing.assert_allclose(result.image, x, atol=0.01)
    np.testing.assert_allclose(result.residual, y - a @ result.image.ravel(), atol=1e-4)


@pytest.mark.parametrize(("gain", "white"), [(1e-7, 1), (3000, 1), (1, 1e-4), (50, 2000)])
@pytest.mark.parametrize("wrap", [np.asarray, aslinearoperator])
def test_the_units_of_the_operator_and_the_scene_do_not_matter(photo, wrap, gain, white):
    x = photo[:24, :24, 0] / photo[:24, :24, 0].max()
    a = np.random.default_rng(0).normal(size=(250, x.size)) / 24

    def run(gain, white, stated=1):
        y = pellucid.degrade(white * x, operator=gain * a, noise=0.03 * gain * white).image
        return pellucid.restore(y, operator=wrap(gain * a), shape=x.shape, noise=0.03 * gain * white * stated)

    result = run(gain, white)
    assert pellucid.compare(result.image / white, x).psnr > pellucid.compare(run(1, 1).image, x).psnr - 1.5 > 25
    assert (result.verdict, result.noise) == ("ok", pytest.approx(0.03 * gain * white))


def test_an_operator_that_cannot_explain_the_measurement_is_flagged(photo):
    a = np.random.default_rng(0).normal(size=(400, 144)) / 20
    y = pellucid.degrade(photo[:8, :6] / 255, operator=a, noise=0.01).image
    assert pellucid.restore(y, operator=a, shape=SHAPE, noise=0.01).verdict == "ok"
    assert pellucid.restore(y, operator=a[::-1], shape=SHAPE, noise=0.01).verdict == "noisier"


def test_noise_is_added_in_the_units_of_the_measurement():
    y = pellucid.degrade(np.zeros((100, 100)), operator=(np.fft.fft2, np.fft.ifft2), noise=0.3).image
    assert (y.real.std(), y.imag.std()) == pytest.approx((0.3, 0.3), rel=0.03)


@pytest.mark.parametrize("spoil", [lambda x: 1.05 * x, lambda x: x[::-1], np.negative])
def test_a_wrong_adjoint_is_refused_before_the_prior_is_called(matrix, spoil):
    forward, adjoint = functions(matrix)
    with pytest.raises(ValueError, match="operator's adjoint does not match"):
        pellucid.restore(np.ones(100), operator=(forward, lambda y: spoil(adjoint(y))), noise=NOISE, prior=pytest.fail)


@pytest.mark.parametrize(
    ("keywords", "error", "says"),
    [
        ({"shape": None}, ValueError, "shape is needed"),
        ({"shape": (8, 6)}, ValueError, "shape .* 144 columns"),
        ({"shape": (144,)}, ValueError, "shape must be"),
        ({"y": np.ones(99)}, ValueError, "y has 99 values"),
        ({"y": np.full(100, np.nan)}, ValueError, "y has values"),
        ({"noise": None}, ValueError, "noise must be stated"),
        ({"operator": np.zeros((100, 144))}, ValueError, "operator gives only zeros"),
        ({"blur": "disk:2"}, ValueError, "blur cannot be combined"),
        ({"operator": np.full((100, 144), np.inf)}, ValueError, "operator has values"),
        ({"operator": np.sin}, TypeError, "operator must be"),
        ({"operator": (np.ravel, lambda y: np.ones(SHAPE))}, ValueError, r"forward\(x\) has the shape"),
        ({"operator": (lambda x: None, lambda y: np.ones(SHAPE))}, TypeError, r"forward\(x\) must be"),
        ({"prior": lambda z, tau: z[1:]}, ValueError, r"prior\(z, tau\) has the shape"),
        ({"prior": lambda z, tau: z * np.nan}, ValueError, r"prior\(z, tau\) has values"),
        ({"prior": white_prior, "method": "dps"}, ValueError, "gradient"),
        ({"prior": white_prior, "precision": "exact"}, ValueError, "precision"),
    ],
)
def test_bad_operators_and_denoisers_are_named(matrix, keywords, error, says):
    with pytest.raises(error, match=says):
        pellucid.restore(**{"y": np.ones(100), "operator": matrix, "shape": SHAPE, "noise": NOISE, **keywords})


class Trouble(BaseException):
    pass


@pytest.mark.parametrize("where", ["forward", "adjoint", "prior", "progress"])
@pytest.mark.parametrize("after", [0, 1, 4])
def test_an_exception_comes_back_as_itself_and_ends_the_job(matrix, where, after):
    trouble, counter, log = Trouble(), itertools.count(), []

    def wrap(name, function):
        def call(*arguments):
            log.append(name)
            if name == where and next(counter) == after:
                log.append("raised")
                raise trouble
            return function(*arguments)

        return call

    forward, adjoint = functions(matrix)
    with pytest.raises(Trouble) as caught:
        pellucid.restore(
            np.ones(100),
            operator=(wrap("forward", forward), wrap("adjoint", adjoint)),
            prior=wrap("prior", white_prior),
            progress=wrap("progress", id),
            noise=NOISE,
        )
    assert caught.value is trouble and log[-1] == "raised"


@pytest.mark.parametrize(("black", "white"), [(0, 1), (-1, 1), (0, 255)])
def test_a_denoiser_sees_its_own_range_and_may_keep_what_it_sees(blurred, black, white):
    seen = []

    def mirror(z, tau):
        seen.append((z, tau))
        return z[:, ::-1]

    image = pellucid.restore(blurred, noise=0.1, prior=pellucid.Prior(mirror, range=(black, white))).image
    [(z, tau)] = seen
    np.testing.assert_allclose((z - black) / (white - black), blurred, atol=1e-6)
    assert tau == pytest.approx(0.1 * (white - black))
    np.testing.assert_allclose(image, blurred[:, ::-1], atol=1e-6)


def test_a_denoiser_is_kept_within_its_noise_levels(blurred, psf):
    taus = []
    prior = pellucid.Prior(lambda z, tau: taus.append(tau) or white_prior(z, tau), taus=(0.03, 0.2))
    pellucid.restore(blurred, blur=psf, prior=prior)
    assert (min(taus), max(taus)) == pytest.approx((0.03, 0.2))


def test_a_prior_from_a_file_is_pickled_with_its_settings(blurred, psf, root, monkeypatch):
    monkeypatch.chdir(root)
    pickled = pickle.dumps(pellucid.Prior("assets/builtin.safetensors", precision="exact"))
    monkeypatch.chdir("/")
    image = pellucid.restore(blurred, blur=psf, prior=pickle.loads(pickled)).image
    np.testing.assert_array_equal(image, pellucid.restore(blurred, blur=psf, precision="exact").image)


def test_progress_counts_the_calls_and_previews(blurred, psf):
    seen = []
    result = pellucid.restore(blurred, blur=psf, progress=lambda p: seen.append((p, p.preview())))
    assert [p.calls for p, preview in seen if preview is not None] == list(range(1, result.calls + 1))
    last, preview = [(p, preview) for p, preview in seen if preview is not None][-1]
    assert last.total == result.calls and last.preview() is None
    assert pellucid.compare(preview, result.image).psnr > 40


def test_tqdm_shows_progress_if_it_is_installed(blurred, psf, capsys, monkeypatch):
    pellucid.restore(blurred, blur=psf, calls=4)
    assert capsys.readouterr().err == ""
    pellucid.restore(blurred, blur=psf, calls=4, progress=True)
    assert "4/4" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    assert pellucid.restore(blurred, blur=psf, calls=4, progress=True).calls == 4
    assert capsys.readouterr().err == ""
