// What a TMVA user compiles, beside an exported header. bench_tmva.py builds and runs it.
//   apply WEIGHTS INPUT OUTPUT   score every entry with the Reader, and write a friend tree
//   calls WEIGHTS INPUT          seconds per event in memory, Reader and header, and how they differ
#include <chrono>
#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

#include <TFile.h>
#include <TMVA/Reader.h>
#include <TTree.h>

#include "model.h"

constexpr int kVariables = sizeof mva_BDT::variables / sizeof *mva_BDT::variables;
constexpr int kCalls = 30000;

template <class Score>
double seconds_per_event(const std::vector<float>& table, std::vector<double>& scores, Score score) {
  const auto start = std::chrono::steady_clock::now();
  for (int event = 0; event < kCalls; ++event) scores[event] = score(&table[event * kVariables]);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / kCalls;
}

int main(int, char** arguments) {
  TFile input(arguments[3]);
  TTree* events = input.Get<TTree>("events");
  TMVA::Reader reader("Silent");
  float x[kVariables];
  for (int k = 0; k < kVariables; ++k) {
    reader.AddVariable(mva_BDT::variables[k], &x[k]);
    events->SetBranchAddress(mva_BDT::variables[k], &x[k]);
  }
  const TString method = "BDT";
  reader.BookMVA(method, arguments[2]);

  if (std::string(arguments[1]) == "apply") {
    TFile output(arguments[4], "RECREATE");
    TTree* scores = new TTree("mva", "");
    double score;
    scores->Branch("BDT", &score);
    for (Long64_t entry = 0, entries = events->GetEntries(); entry < entries; ++entry) {
      events->GetEntry(entry);
      score = reader.EvaluateMVA(method);
      scores->Fill();
    }
    output.Write();
    return 0;
  }

  std::vector<float> table;
  for (int entry = 0; entry < kCalls; ++entry) {
    events->GetEntry(entry);
    table.insert(table.end(), x, x + kVariables);
  }
  std::vector<double> theirs(kCalls), ours(kCalls);
  const double slow = seconds_per_event(table, theirs, [&](const float* event) {
    std::copy(event, event + kVariables, x);
    return reader.EvaluateMVA(method);
  });
  const double fast = seconds_per_event(table, ours, mva_BDT::score_of);
  double worst = 0;
  for (int event = 0; event < kCalls; ++event) worst = std::fmax(worst, std::fabs(ours[event] - theirs[event]));
  std::printf("%g %g %g\n", slow, fast, worst);
}
