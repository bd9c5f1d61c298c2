# An analysis under Make: train each method, make the report, and score every ntuple.
# Copy it and change the first block, or try it here with `make -j 2`.

MVATOOL ?= mvatool
JOB     ?= ../quickstart.yaml
METHODS ?= fisher bdt
NTUPLES ?= ../../sample_data
TREE    ?= Events
OUT     ?= results

WEIGHTS := $(METHODS:%=$(OUT)/weights/%.weights.npz)
SCORES  := $(patsubst $(NTUPLES)/%.root,$(OUT)/friends/%.root,$(wildcard $(NTUPLES)/*.root))

.PHONY: all
all: $(SCORES)

# After an edit of the job, a method whose options and events are the same is not trained again.
$(WEIGHTS): $(OUT)/weights/%.weights.npz: $(JOB)
	$(MVATOOL) train $(JOB) --output $(OUT) --method $* --no-report --depfile $(OUT)/deps/train-$*.d

$(OUT)/summary.json: $(WEIGHTS)
	$(MVATOOL) train $(JOB) --output $(OUT) $(METHODS:%=--method %)

$(SCORES): $(OUT)/friends/%.root: $(NTUPLES)/%.root $(OUT)/summary.json
	$(MVATOOL) apply $(OUT) $< --tree $(TREE) -o $@ --force --depfile $(OUT)/deps/apply-$*.d

# The depfiles name what Make cannot see: the job's samples, friend trees and weight files.
-include $(wildcard $(OUT)/deps/*.d)
