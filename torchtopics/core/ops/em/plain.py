"""PLSA's two steps as Lu, Mei and Zhai (2011) print them, for reading and for the tests.

``counts`` is dense, (D, V); θ is (D, K) and φ is (K, V).
"""

from torch import Tensor


def e_step(theta: Tensor, phi: Tensor) -> Tensor:
    """Equation 3, as (D, K, V).

    P(z_dw = k) = φ_kw θ_dk / Σ_j φ_jw θ_dj
    """
    joint = phi[None, :, :] * theta[:, :, None]
    return joint / joint.sum(dim=1, keepdim=True)


def m_step(counts: Tensor, posterior: Tensor) -> tuple[Tensor, Tensor]:
    """The new θ and φ.

    θ_dk ∝ Σ_w c(w, d) P(z_dw = k)
    φ_kw ∝ Σ_d c(w, d) P(z_dw = k)
    """
    expected = counts[:, None, :] * posterior
    by_document = expected.sum(dim=2)
    by_topic = expected.sum(dim=0)
    theta = by_document / by_document.sum(dim=1, keepdim=True)
    phi = by_topic / by_topic.sum(dim=1, keepdim=True)
    return theta, phi
