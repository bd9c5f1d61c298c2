"""Generate the sample data: a lepton-plus-jets search whose likelihood ratio is known exactly.

Run `python sample_data/generate.py` to write the files again; the seed makes them the same.
"""

from dataclasses import dataclass
from pathlib import Path

import awkward as ak
import numpy as np
import uproot
from scipy import special, stats

SEED = 125
LUMI = 1000.0  # 1/pb
JET_THRESHOLD = 20.0  # GeV


@dataclass(frozen=True)
class Process:
    xsec: float  # pb
    lep_pt: float  # GeV, the median of a log-normal
    met: float  # GeV, likewise
    correlation: float  # of their logarithms
    eta_width: float
    back_to_back: float  # dphi / pi is Beta(this, 1)
    central: float  # (cos_theta + 1) / 2 is Beta(this, this)
    jets: float  # Poisson mean
    jet_slope: float  # GeV, the mean of the exponential above the threshold
    b_fraction: float
    peak: float | None  # GeV; without one the mass falls exponentially
    negative: float  # share of negative weights at high missing energy

    def _log_momenta(self):
        covariance = 0.45**2 * np.array([[1, self.correlation], [self.correlation, 1]])
        return stats.multivariate_normal(np.log([self.lep_pt, self.met]), covariance)

    def generate(self, count, rng, first_event=1):
        """The branches of `count` events."""
        lep_pt, met = np.exp(self._log_momenta().rvs(count, rng).reshape(count, 2)).T
        mass = rng.normal(self.peak, 6, count) if self.peak else 60 + rng.exponential(70, count)
        # The weight's mean is 1 at every met, so the negative ones leave the density as it is.
        negative = self.negative * special.expit((met - 50) / 15)
        weight = np.where(rng.random(count) < negative, -1, 1) / (1 - 2 * negative)
        measured = {
            "genWeight": weight,
            "puWeight": rng.gamma(100, 0.01, count),
            "mass": mass,
            "lep_pt": lep_pt,
            "lep_eta": rng.normal(0, self.eta_width, count),
            "met": met,
            "dphi": np.pi * rng.beta(self.back_to_back, 1, count),
            "cos_theta": 2 * rng.beta(self.central, self.central, count) - 1,
        }
        return {
            "run": np.ones(count, np.uint32),
            "event": (first_event + np.cumsum(rng.integers(1, 20, count))).astype(np.uint64),
            **{name: _stored(values) for name, values in measured.items()},
            "Jet": self._jets(rng.poisson(self.jets, count), rng),
        }

    def _jets(self, counts, rng):
        total = counts.sum()
        pt = JET_THRESHOLD + rng.exponential(self.jet_slope, total)
        is_b, eta = rng.random(total) < self.b_fraction, rng.normal(0, 1.5, total)
        response = rng.normal(0.97 - 0.07 * is_b - 0.02 * np.abs(eta), 0.06)
        measured = {
            "pt": pt,
            "eta": eta,
            "phi": rng.uniform(-np.pi, np.pi, total),
            "mass": pt * rng.gamma(8 + 3 * is_b, 0.015),
            "btag": rng.beta(1 + 3 * is_b, 4 - 2.5 * is_b),
            "genPt": pt / response,
        }
        fields = {name: _stored(values) for name, values in measured.items()} | {"isB": is_b}
        jets = ak.unflatten(ak.zip(fields), counts)
        return jets[ak.argsort(jets.pt, ascending=False)]

    def log_density(self, events):
        """Of the quickstart's variables, up to terms that all processes share.

        Given their number, the jets' summed momentum holds all that their momenta can tell.
        """
        jets = ak.to_numpy(ak.num(events["Jet"]))
        above = ak.to_numpy(ak.sum(events["Jet"].pt - JET_THRESHOLD, axis=1))
        forward = np.clip((events["cos_theta"].astype(float) + 1) / 2, 1e-4, 1 - 1e-4)
        return (
            self._log_momenta().logpdf(np.log([events["lep_pt"], events["met"]]).T)
            + stats.norm.logpdf(events["lep_eta"], 0, self.eta_width)
            + np.log(self.back_to_back * (events["dphi"] / np.pi) ** (self.back_to_back - 1))
            + stats.beta.logpdf(forward, self.central, self.central)
            + stats.poisson.logpmf(jets, self.jets)
            - jets * np.log(self.jet_slope)
            - above / self.jet_slope
        )


PROCESSES = {
    "signal": Process(0.25, 58, 62, 0.6, 0.9, 2.2, 2.2, 2.4, 48, 0.5, 125, 0.0),
    "ttbar": Process(1.2, 52, 60, -0.2, 1.1, 1.2, 1.3, 3.6, 52, 0.4, None, 0.0),
    "wjets": Process(1.8, 42, 38, 0.0, 1.5, 1.7, 0.9, 1.4, 28, 0.04, None, 0.2),
}


def exact_discriminant(events):
    """D(x) = s / (s + b) for the quickstart's variables: the Bayes limit."""
    signal, *backgrounds = PROCESSES.values()
    shares = np.array([process.xsec for process in backgrounds])
    densities = [process.log_density(events) for process in backgrounds]
    background = special.logsumexp(densities, axis=0, b=shares[:, None] / shares.sum())
    return special.expit(signal.log_density(events) - background)


def _stored(values):
    """float32 with 12 bits of mantissa, as NanoAOD keeps them, so that the files compress."""
    mantissa, exponent = np.frexp(values)
    return np.ldexp(np.rint(mantissa * 2**12), exponent - 12).astype(np.float32)


def write_root(path, events):
    with uproot.recreate(path, compression=uproot.ZLIB(9)) as file:
        file.mktree("Events", events)
        if "genWeight" in events:
            file.mktree(
                "Runs", {"genEventSumw": events["genWeight"].sum(keepdims=True, dtype="f8")}
            )


def write_csv(path, events):
    flat = {name: values for name, values in events.items() if name != "Jet"}
    flat["nJet"] = ak.to_numpy(ak.num(events["Jet"]))
    flat["ht"] = ak.to_numpy(ak.sum(events["Jet"].pt, axis=1))
    formats = ["%.5g" if values.dtype.kind == "f" else "%d" for values in flat.values()]
    rows = np.rec.fromarrays(list(flat.values()))
    np.savetxt(path, rows, formats, ",", header=",".join(flat), comments="")


def collisions(rng):
    """What the detector would record: the processes mixed, with no weights and no truth."""
    parts = [ak.Array(p.generate(rng.poisson(p.xsec * LUMI), rng)) for p in PROCESSES.values()]
    mixed = ak.concatenate(parts)
    mixed = mixed[rng.permutation(len(mixed))]
    events = {name: mixed[name] for name in mixed.fields if not name.endswith("Weight")}
    events["event"] = np.cumsum(rng.integers(1, 9999, len(mixed))).astype(np.uint64)
    events["Jet"] = mixed.Jet[["pt", "eta", "phi", "mass", "btag"]]
    return events


def main(folder):
    rng = np.random.default_rng(SEED)
    for number, (name, process) in enumerate(PROCESSES.items()):
        write_root(folder / f"{name}.root", process.generate(9000, rng, 1_000_000 * number))
        write_csv(folder / f"{name}.csv", process.generate(2000, rng, 1_000_000 * (number + 5)))
    write_root(folder / "data.root", collisions(rng))


if __name__ == "__main__":
    main(Path(__file__).parent)
