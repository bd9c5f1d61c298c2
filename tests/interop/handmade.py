"""The smallest models of other tools, written out so that their answers can be worked out."""

import json

VARIABLES = """<Variables NVar="2">
<Variable VarIndex="0" Expression="a" Label="a"/>
<Variable VarIndex="1" Expression="2*b" Label="b2"/>
</Variables>"""
NORMALISE = """<Transformations><Transform Name="Normalize"><Class><Ranges>
<Range Min="-1" Max="1"/><Range Min="0" Max="4"/></Ranges></Class></Transform></Transformations>"""
PDF = """<PDFDescriptor><PDF MinNSmooth="0" MaxNSmooth="0" InterpolMethod="0" KDE_iter="1"
KDE_border="1"><Histogram NBins="3" XMin="0" XMax="3" HasEquidistantBins="1">{}</Histogram></PDF>
</PDFDescriptor>"""


def xml(method, body):
    return (
        f'  <?xml version="1.0"?><MethodSetup Method="{method}::m">{VARIABLES}{body}</MethodSetup>'
    )


BDT = xml(
    "BDT",
    """<Weights NTrees="1" AnalysisType="0"><BinaryTree boostWeight="2">
    <Node pos="s" IVar="0" Cut="0.5" cType="0" nType="0">
    <Node pos="l" nType="1"/><Node pos="r" nType="-1"/></Node></BinaryTree></Weights>""",
)
MLP = xml(
    "MLP",
    f"""{NORMALISE}<Weights><Layout><Layer><Neuron>1</Neuron><Neuron>2</Neuron><Neuron>3</Neuron>
    </Layer><Layer><Neuron/></Layer></Layout></Weights>""",
)
HISTOGRAMS = "".join(map(PDF.format, ("3 1 0", "1 1 2", "1 1 1", "1 1 1")))
LIKELIHOOD = xml("Likelihood", f"<Weights>{HISTOGRAMS}</Weights>")
XGBOOST = json.dumps(
    {
        "learner": {
            "feature_names": ["a", "b"],
            "learner_model_param": {"base_score": "5E-1", "num_class": "0", "num_feature": "2"},
            "objective": {"name": "reg:squarederror"},
            "gradient_booster": {
                "name": "gbtree",
                "model": {
                    "gbtree_model_param": {},
                    "tree_info": [0],
                    "trees": [
                        {
                            "tree_param": {},
                            "left_children": [1, -1, -1],
                            "right_children": [2, -1, -1],
                            "split_indices": [0, 0, 0],
                            "split_conditions": [0.5, -1, 1],
                            "default_left": [0, 0, 0],
                        }
                    ],
                },
            },
        }
    }
)
LIGHTGBM = """tree
num_tree_per_iteration=1
objective=regression
feature_names=a b

Tree=0
split_feature=0
threshold=0.5
decision_type=8
left_child=-1
right_child=-2
leaf_value=-1 1

end of trees
"""
FISHER = xml(
    "Fisher",
    """<Transformations><Transform Name="Decorrelation"><Matrix>1 1 0 1</Matrix></Transform>
    </Transformations><Weights><Coefficient Index="0" Value="1"/><Coefficient Index="1" Value="2"/>
    <Coefficient Index="2" Value="-1"/></Weights>""",
)
DENSE = xml(
    "DL",
    """<Weights OutputFunction="I"><DenseLayer ActivationFunction="1"><Weights>1 -0.25</Weights>
    <Biases>0</Biases></DenseLayer><BatchNormLayer Epsilon="0"><Training-mu>1</Training-mu>
    <Training-variance>4</Training-variance><Gamma>4</Gamma><Beta>3</Beta></BatchNormLayer>
    </Weights>""",
)
