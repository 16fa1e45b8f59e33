"""The back ends that run a graph: TensorRT, onnxruntime on a GPU or the CPU, or OpenVINO."""
