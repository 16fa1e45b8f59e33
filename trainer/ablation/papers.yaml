# Both papers' ablations, in the `edge` profile. The heads are narrower and train for less long than
# the starter's, so that all the rows together take about half an hour of one core.
recipe: edge
changes:
  mcformer:
    channels: 192
    hidden: 96
    width: 96
    schedule: {epochs: 12, rate: 0.004}
    correlation_schedule: {epochs: 2}
    fusion_schedule: {epochs: 3}
  completion:
    channels: 192
    hidden: 96
    width: 96
    memory: 16
    schedule: {epochs: 12, rate: 0.004}

tables:
  "MCFormer: modules":
    model: mcformer
    seeds: 3
    rows:
      class token only: {global_correlation: false, local_correlation: false}
      with global correlation: {local_correlation: false}
      with local correlation: {global_correlation: false}
      with both: {}
  "MCFormer: parts":
    model: mcformer
    rows: {"2": {parts: 2}, "3": {}, "4": {parts: 4}, "5": {parts: 5}}
  "MCFormer: fusion":
    model: mcformer
    rows: {addition: {fusion: addition}, concatenation: {fusion: concatenation}, attention: {}}
  "MCFormer: landmarks":
    model: mcformer
    rows: {"2": {landmarks: 2}, "5": {landmarks: 5}, "10": {landmarks: 10}, "32": {}}
  "Completion: modules, each added to those above it":
    model: completion
    seeds: 3
    rows:
      one stream: {streams: single, temporal: false, graph_prior: false, variational: false, stream_gate: false}
      two streams, adversarial:
        {streams: adversarial, temporal: false, graph_prior: false, variational: false, stream_gate: false}
      two streams, decorrelated instead: {temporal: false, graph_prior: false, variational: false, stream_gate: false}
      BiLSTM: {graph_prior: false, variational: false, stream_gate: false}
      graph prior: {variational: false, stream_gate: false}
      variational posterior: {stream_gate: false}
      stream gate: {}
  "Completion: crops in a window":
    model: completion
    rows: {"1": {window: 1}, "2": {window: 2}, "4": {}, "6": {window: 6}}
  "Completion: components":
    model: completion
    rows: {"3": {components: 3}, "4": {components: 4}, "6": {}, "10": {components: 10}}
