import time


def seconds(job):
    began = time.perf_counter()
    job()
    return time.perf_counter() - began
