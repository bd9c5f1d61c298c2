"""Small models of every kind that the importer reads, for the real TMVA to train."""

import numpy as np

from benchmarks import tmva
from tests.toys import write_tree

VARIABLES = ["a", "total := a+b", "c", "n"]
FEW = "NTrees=12:MaxDepth=3"
MLP = "NCycles=4:HiddenLayers=5,3"
STRATEGY = "TrainingStrategy=LearningRate=1e-2,BatchSize=50,MaxEpochs=3,ConvergenceSteps=1"
DL = f"Architecture=CPU:{STRATEGY}:VarTransform=N:Layout="
PDF = "NAvEvtPerBin=20:PDFInterpol="

CLASSIFIERS = {
    "ada": ("BDT", FEW),
    "ada_purity_pca": ("BDT", f"{FEW}:!UseYesNoLeaf:VarTransform=P"),
    "real_ada": ("BDT", f"{FEW}:BoostType=RealAdaBoost"),
    "bagging_uniform": ("BDT", f"{FEW}:BoostType=Bagging:VarTransform=U"),
    "grad_subset": ("BDT", f"{FEW}:BoostType=Grad:VarTransform=N(a,c)+D(c,a,n)"),
    "grad_fisher": (
        "BDT",
        f"{FEW}:BoostType=Grad:UseFisherCuts:MinLinCorrForFisher=0.5:MinNodeSize=10",
    ),
    "pruned": ("BDT", "NTrees=3:MaxDepth=8:PruneMethod=CostComplexity:PruneStrength=5"),
    "preselected": ("BDT", f"{FEW}:DoPreselection"),
    "grad_preselected": ("BDT", f"{FEW}:BoostType=Grad:DoPreselection"),
    "fisher_gauss": ("Fisher", "VarTransform=G"),
    "fisher_scaled": ("Fisher", "VarTransform=S"),
    "ld_signal": ("LD", "VarTransform=D_Signal,N"),
    "mlp_tanh": ("MLP", f"{MLP}:NeuronType=tanh:VarTransform=N"),
    "mlp_relu": ("MLP", f"{MLP}:NeuronType=ReLU:VarTransform=N"),
    "mlp_radial": ("MLP", f"{MLP}:NeuronType=radial:VarTransform=D"),
    "mlp_linear": ("MLP", f"{MLP}:NeuronType=linear:VarTransform=N"),
    "mlp_squares": ("MLP", f"{MLP}:NeuronInputType=sqsum:LearningRate=1e-9:VarTransform=N"),
    "mlp_sizes": ("MLP", f"{MLP}:NeuronInputType=abssum:LearningRate=1e-9:VarTransform=N"),
    "dl": ("DL", f"{DL}RELU|8,TANH|8,SIGMOID|4,LINEAR"),
    "dl_rare": ("DL", f"{DL}SYMMRELU|8,SOFTSIGN|8,GAUSS|8,LINEAR"),
    "dl_normalised": ("DL", f"{DL}DENSE|8|RELU,BNORM,DENSE|4|TANH,DENSE|1|LINEAR"),
    "dl_squared_error": ("DL", f"ErrorStrategy=SUMOFSQUARES:{DL}TANH|8,LINEAR"),
    "histograms": ("Likelihood", f"{PDF}Spline0:NSmooth=0"),
    "lines": ("Likelihood", f"{PDF}Spline1:NSmooth=2:VarTransform=G"),
    "parabolas": ("Likelihood", f"{PDF}Spline2:NSmooth=5:TransformOutput:VarTransform=D"),
    "cubics": ("Likelihood", f"{PDF}Spline3:NSmooth=1"),
    "by_error": ("Likelihood", f"{PDF}Spline2:MinNSmooth=1:MaxNSmooth=4:TransformOutput"),
    "quintics": ("Likelihood", f"{PDF}Spline5:NSmooth=1:VarTransform=P"),
    "kde": ("Likelihood", "NAvEvtPerBin=100:PDFInterpol=KDE:KDEborder=Mirror"),
    "renormalised_kde": ("Likelihood", "NAvEvtPerBin=100:PDFInterpol=KDE:KDEborder=Renorm"),
    "adaptive_kde": (
        "Likelihood",
        "NAvEvtPerBin=100:PDFInterpol=KDE:KDEiter=Adaptive:KDEFineFactor=0.3",
    ),
    "cuts": ("Cuts", "FitMethod=MC:SampleSize=2000:VarProp=FSmart"),
    "cuts_decorrelated": ("Cuts", "FitMethod=MC:SampleSize=2000:VarProp=FSmart:VarTransform=D"),
}
CATEGORIES = {
    "category": (
        "Category",
        [
            ("abs(eta)<=0.5 && a>-1", "c:a", "Fisher", "VarTransform=N"),
            ("abs(eta)>0.5 && eta<1.5", "total:c:n", "BDT", f"{FEW}:BoostType=Grad"),
            ("eta>1.5 && eta<2", "n:total", "BDT", f"{FEW}:VarTransform=D"),
        ],
    )
}
MULTICLASS = {
    "multi_grad": ("BDT", f"{FEW}:BoostType=Grad:VarTransform=D"),
    "multi_mlp": ("MLP", f"{MLP}:VarTransform=N"),
    "multi_dl": ("DL", f"ErrorStrategy=MUTUALEXCLUSIVE:{DL}TANH|8,LINEAR"),
}
REGRESSION = {
    "r2": ("BDT", "NTrees=20:MaxDepth=4:BoostType=AdaBoostR2"),
    "r2_few": ("BDT", "NTrees=4:MaxDepth=4:BoostType=AdaBoostR2"),
    "huber_normalised": ("BDT", f"{FEW}:BoostType=Grad:VarTransform=N"),
    "bagged_mean": ("BDT", f"{FEW}:BoostType=Bagging"),
    "ld_regression": ("LD", "VarTransform=N"),
    "mlp_gauss": ("MLP", f"{MLP}:VarTransform=G,N"),
    "ld_gauss_target": ("LD", "VarTransform=G(_V_,_T_)"),
    "ld_decorrelated": ("LD", "VarTransform=D,P"),
    "dl_regression": ("DL", f"ErrorStrategy=SUMOFSQUARES:{DL}TANH|8,LINEAR"),
}
TWO_TARGETS = {"mlp_two": ("MLP", f"{MLP}:VarTransform=N")}
FOLDED = "NumFolds=3:SplitType=Deterministic:SplitExpr=int(fabs([event]))%int([NumFolds])"
NAMES = [*CLASSIFIERS, *CATEGORIES, *MULTICLASS, *REGRESSION, *TWO_TARGETS, "folds", "fold_mean"]


def events(count, shift, seed):
    rng = np.random.default_rng(seed)
    a, b, eta = rng.normal([[shift], [shift / 2], [0]], 1, (3, count))
    columns = {"a": a, "b": b, "c": rng.gamma(2, 1 + shift / 4, count) + 3 * shift * (a > 2)}
    columns |= {"n": rng.poisson(2 + shift, count), "eta": eta, "event": rng.permutation(count)}
    columns |= {"y": 5 + a * b + np.sin(columns["c"]), "z": a - b}
    return {name: values.astype(np.float32) for name, values in columns.items()}


def train(folder):
    """Every model's weight file, by name."""
    classes = {
        name: (write_tree(folder / f"{name}.root", events(1200, shift, seed)), "events")
        for seed, (name, shift) in enumerate({"Signal": 1, "Background": -0.5, "Other": 0}.items())
    }
    two = {name: classes[name] for name in ("Signal", "Background")}
    one, regression = {"Regression": classes["Signal"]}, {"analysis": "Regression"}
    folded = {"spectators": ["event"], "split": "nTest_Signal=1:nTest_Background=1"}
    trainings = [
        (two, CLASSIFIERS, {}),
        (two, CATEGORIES, {"spectators": ["eta"]}),
        (classes, MULTICLASS, {"analysis": "Multiclass"}),
        (one, REGRESSION, regression | {"targets": ["y"]}),
        (one, TWO_TARGETS, regression | {"targets": ["y", "z"]}),
        (two, {"folds": ("BDT", FEW)}, folded | {"cross_validation": FOLDED}),
        (
            two,
            {"fold_mean": ("Fisher", "")},
            folded | {"cross_validation": f"{FOLDED}:OutputEnsembling=Avg"},
        ),
    ]
    trained = tmva.train(
        *(
            tmva.training(folder / str(number), samples, VARIABLES, methods, **settings)
            for number, (samples, methods, settings) in enumerate(trainings)
        )
    )
    return {name: each.weights for name, each in trained.items()}
