"""The half of tmva.py that runs in ROOT's Python. It replaces a file of requests by the answers."""

import json
import os
import sys
from array import array
from pathlib import Path
from xml.etree import ElementTree

import ROOT

TMVA = ROOT.TMVA
ROOT.gEnv.SetValue("Root.Stacktrace", "no")


def train(request):
    os.makedirs(request["folder"], exist_ok=True)
    os.chdir(request["folder"])
    loader = TMVA.DataLoader("dataset")
    for variable in request["variables"]:
        loader.AddVariable(variable)
    for target in request["targets"]:
        loader.AddTarget(target)
    for spectator in request["spectators"]:
        loader.AddSpectator(spectator)
    files = []
    for name, (path, tree) in request["classes"].items():
        files.append(ROOT.TFile.Open(path))
        loader.AddTree(files[-1].Get(tree), name)
        if request["weight"]:
            loader.SetWeightExpression(request["weight"], name)
    loader.PrepareTrainingAndTestTree(ROOT.TCut(""), request["split"] or "!V")

    options = f"Silent:!DrawProgressBar:Transformations=I:AnalysisType={request['analysis']}"
    run = cross_validate if request["cross_validation"] else train_once
    measured = run(loader, options, request)
    folder = Path("dataset/weights").absolute()
    return [
        (name, str(folder / f"job_{name}.weights.xml"), *measured.get(name, (0, 0)))
        for name in request["methods"]
    ]


def train_once(loader, options, request):
    # Only a Category needs the file of monitoring histograms, which costs time to fill.
    has_category = any(kind == "Category" for kind, _ in request["methods"].values())
    output = [ROOT.TFile.Open("output.root", "RECREATE")] if has_category else []
    factory, booked = TMVA.Factory("job", *output, options), {}
    for name, (kind, settings) in request["methods"].items():
        is_category = kind == "Category"
        booked[name] = factory.BookMethod(loader, kind, name, "" if is_category else settings)
        for number, (cut, variables, member, text) in enumerate(settings if is_category else []):
            member_type = getattr(TMVA.Types, f"k{member}")
            booked[name].AddMethod(ROOT.TCut(cut), variables, member_type, f"m{number}", text)
    factory.TrainAllMethods()
    areas = {}
    if request["test"]:
        factory.TestAllMethods()
        factory.EvaluateAllMethods()
        ranking = (name for name, (kind, _) in request["methods"].items() if kind != "Cuts")
        areas = {name: factory.GetROCIntegral(loader, name) for name in ranking}
    return {
        name: (training_seconds(f"dataset/weights/job_{name}.weights.xml"), areas.get(name, 0))
        for name in booked
    }


def training_seconds(path):
    return float(ElementTree.parse(path).find(".//Info[@name='TrainingTime']").get("value"))


def cross_validate(loader, options, request):
    ROOT.SetOwnership(loader, False)
    output = ROOT.TFile.Open("output.root", "RECREATE")
    options = f"{options}:ModelPersistence:{request['cross_validation']}"
    validation = TMVA.CrossValidation("job", loader, output, options)
    for name, (kind, settings) in request["methods"].items():
        validation.BookMethod(kind, name, settings)
    validation.Evaluate()
    ROOT.SetOwnership(validation, False)
    return {}


def read(request):
    setup = ElementTree.fromstring(Path(request["weights"]).read_bytes().strip())
    reader, cells = TMVA.Reader("Silent"), []
    for tag, add in (("Variable", reader.AddVariable), ("Spectator", reader.AddSpectator)):
        for element in setup.findall(f"{tag}s/{tag}"):
            if element.get("Type") != "C":  # A Category declares these itself.
                cells.append(array("f", [0]))
                add(f"{element.get('Label')}:={element.get('Expression')}", cells[-1])
    method = reader.BookMVA("method", request["weights"])
    evaluate = {
        TMVA.Types.kRegression: lambda: list(reader.EvaluateRegression("method")),
        TMVA.Types.kMulticlass: lambda: list(reader.EvaluateMulticlass("method")),
    }.get(method.GetAnalysisType(), lambda: [reader.EvaluateMVA("method", request["aux"])])
    responses = []
    for event in zip(*request["table"], strict=True):
        for cell, value in zip(cells, event, strict=False):
            cell[0] = value
        responses.append(evaluate())
    ROOT.SetOwnership(reader, False)
    return responses


if __name__ == "__main__":
    action, exchange = {"train": train, "read": read}[sys.argv[1]], Path(sys.argv[2])
    exchange.write_text(json.dumps([action(each) for each in json.loads(exchange.read_text())]))
    os._exit(0)  # TMVA's objects can crash when Python destroys them in its own order.
