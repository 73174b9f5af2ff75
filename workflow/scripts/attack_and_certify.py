"""Attack and certify one shard of the test set. A beaten certificate fails the job."""

from attack import main
from job import run

from advsimple.measurements.certified import add_certificates

if __name__ == "__main__":
    run(lambda job: main(job, add_certificates))
