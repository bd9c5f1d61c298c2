"""Write models for the places where experiments run: C++, ONNX and TMVA's Reader."""
