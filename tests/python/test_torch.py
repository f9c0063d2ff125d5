"""Tensors, torch modules and deepinv."""

import numpy as np
import pellucid
import pytest

torch = pytest.importorskip("torch")


@pytest.mark.parametrize(
    "arrange",
    [lambda t: t, lambda t: t.permute(2, 0, 1), lambda t: t.permute(2, 0, 1)[None].contiguous().requires_grad_()],
    ids=["HWC", "CHW", "NCHW"],
)
def test_tensors_come_back_in_their_layout(blurred, psf, arrange):
    result = pellucid.restore(arrange(torch.from_numpy(blurred)), blur=torch.from_numpy(psf)[None, None])
    assert torch.equal(result.image, arrange(torch.from_numpy(pellucid.restore(blurred, blur=psf).image)))
    assert "data:image/png" in result._repr_html_()


def test_bfloat16_goes_in_and_a_batch_does_not():
    assert pellucid.degrade(torch.full((1, 8, 8), 0.5, dtype=torch.bfloat16)).image.eq(0.5).all()
    with pytest.raises(ValueError, match="y must be one image"):
        pellucid.restore(torch.zeros(2, 3, 8, 8))


def test_a_module_as_a_prior(blurred):
    class Swap(torch.nn.Conv2d):
        def forward(self, z, tau):
            assert not torch.is_grad_enabled()
            return super().forward(z)

    swap = Swap(3, 3, 1, bias=False)
    swap.weight.data = torch.eye(3).flip(0)[..., None, None]
    np.testing.assert_allclose(pellucid.restore(blurred, noise=0.1, prior=swap).image, blurred[..., ::-1], atol=1e-6)


def test_a_deepinv_blur_restores_like_our_own(photo, psf):
    deepinv = pytest.importorskip("deepinv")
    x = torch.from_numpy(photo).permute(2, 0, 1)[None] / 255
    physics = deepinv.physics.BlurFFT(x.shape[1:], torch.from_numpy(psf / psf.sum())[None, None])
    y = pellucid.degrade(x, operator=physics, noise=0.01).image
    theirs = pellucid.restore(y, operator=physics, noise=0.01).image
    ours = pellucid.restore(y, blur=psf, boundary="periodic", light="stored", noise=0.01).image
    assert theirs.shape == x.shape
    assert pellucid.compare(theirs, x).psnr == pytest.approx(pellucid.compare(ours, x).psnr, abs=0.3)
    assert pellucid.compare(theirs, x).psnr > pellucid.compare(y, x).psnr + 3


def test_a_stack_of_deepinv_operators_uses_all_its_measurements(photo):
    deepinv = pytest.importorskip("deepinv")
    x = torch.from_numpy(photo).permute(2, 0, 1)[None] / 255
    left = (torch.arange(64) < 32).expand_as(x).float()
    physics = deepinv.physics.stack(*(deepinv.physics.Inpainting(x.shape[1:], mask=m) for m in (left, 1 - left)))
    assert pellucid.compare(pellucid.restore(physics.A(x), operator=physics, noise=0).image, x).psnr > 45


@pytest.mark.parametrize("modules", ["torch, pellucid", "pellucid, torch"])
def test_either_may_be_imported_first(fresh_python, modules):
    printed = fresh_python(f"""
import {modules}, os
def work():
    return pellucid.restore(torch.eye(32), blur="disk:2", noise=0.01, threads=2).image.numpy().tobytes().hex()
print(work(), flush=True)
assert (torch.ones(300, 300) @ torch.ones(300, 300)).eq(300).all()
if os.fork() == 0:
    print(work(), flush=True)
    os._exit(0)
os.wait()
""")
    expected = pellucid.restore(np.eye(32, dtype=np.float32), blur="disk:2", noise=0.01).image
    assert printed.split() == [expected.tobytes().hex()] * 2


def test_a_physics_that_is_not_linear_is_refused_by_name():
    physics = pytest.importorskip("deepinv.physics").Haze()
    with pytest.raises(TypeError, match="Haze is not a LinearPhysics"):
        pellucid.restore(torch.ones(1, 3, 8, 8), operator=physics, noise=0.1)
