from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info

from indexer.cores import single_threaded


def blas_threads():
    return {
        lib["num_threads"] for lib in threadpool_info() if lib.get("threading_layer") == "pthreads"
    }


def test_the_last_thread_out_restores_what_the_first_one_in_limited():
    before, first = blas_threads(), single_threaded()
    if before == {1}:
        pytest.skip("needs more than one core")
    with ThreadPoolExecutor(1) as other:  # Its thread stays alive, as a server's would.
        other.submit(first.__enter__).result()
        with single_threaded():
            other.submit(first.__exit__, None, None, None).result()
            assert blas_threads() == {1}
        assert blas_threads() == before
