import pytest


@pytest.fixture(scope="session")
def both():
    """Call a function on the plain path and on the compiled one, and give both results."""

    def run(function):
        results = []
        for path in ("plain", "compiled"):
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("DECIBAN_KERNELS", path)
                results.append(function())
        return results

    return run
