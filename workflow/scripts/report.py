"""Write report.html, from its template, claims.csv, and the figures and tables."""

from job import Job, run

from advsimple.reporting.report import render_report
from advsimple.reporting.tables.table import read_csv
from advsimple.storage.atomic import write_text


def main(job: Job) -> None:
    template, claims, *files = job.inputs
    page = render_report(template.read_text("utf-8"), read_csv(claims), files, job.settings)
    write_text(job.outputs[0], page)


if __name__ == "__main__":
    run(main)
