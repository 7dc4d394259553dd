import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from threadpoolctl import threadpool_info

from indexer.cores import Helpers, faiss_on_one_thread, single_threaded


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


def test_faiss_gets_its_threads_back():
    with faiss_on_one_thread() as faiss:
        pass
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(3)
    with faiss_on_one_thread(), faiss_on_one_thread():
        assert faiss.omp_get_max_threads() == 1
    assert faiss.omp_get_max_threads() == 3
    faiss.omp_set_num_threads(before)


@pytest.mark.parametrize("count", [0, 1, 50])
def test_helpers_keep_the_order_and_pass_on_an_error(count):
    with ThreadPoolExecutor(3) as pool, closing(Helpers(pool, 3)) as helpers:
        assert helpers.map(lambda n: time.sleep(n % 3 / 1000) or n, range(count)) == [*range(count)]
        with pytest.raises(ZeroDivisionError):
            helpers.map(lambda n: 1 / (n - count // 2), range(count + 1))


def test_helpers_do_not_wait_for_work_that_a_closed_pool_dropped():
    pool, held = ThreadPoolExecutor(1), threading.Event()
    pool.submit(held.wait)
    (helpers := Helpers(pool, 2)).start(int)
    pool.shutdown(wait=False, cancel_futures=True)
    (closer := threading.Thread(target=helpers.close, daemon=True)).start()
    closer.join(30)
    held.set()
    assert not closer.is_alive()
