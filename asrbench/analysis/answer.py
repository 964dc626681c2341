"""What sets systems side by side: rankings, changes from the baseline, and what to deploy."""

from asrbench.analysis import deploy, differences, headline, live_headline, versus
from asrbench.analysis.evidence import by_dataset
from asrbench.results.report import Report
from asrbench.results.samples import Samples


def add_answer(samples: Samples, report: Report) -> None:
    """Fill them in, once the report has each system's own rows."""
    for dataset, clips in by_dataset(samples).items():
        offline = headline.entries(samples, dataset, clips)
        live = live_headline.entries(samples, dataset, clips, report.streaming)
        report.headline += [row for row, _ in offline]
        report.live_headline += [row for row, _ in live]
        report.deploy += [
            *deploy.rows(samples, report, offline),
            *deploy.rows(samples, report, live),
        ]
    report.baseline = samples.suite.baseline or samples.suite.systems[0].name
    report.versus = list(versus.rows(samples, report, [report.baseline]))
    report.differences = list(differences.rows(samples))
