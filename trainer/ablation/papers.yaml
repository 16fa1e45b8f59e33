# Both papers' ablations, in the `edge` profile. The heads are narrower and train for fewer epochs than
# the starter's, so that all the rows together take about ten minutes of one core.
recipe: starter
changes:
  crop: [224, 112]
  frozen_trunk: {adapter_rank: 0, tuning_schedule: null, augmentation: {exposure: 0}}
  mcformer:
    channels: 249
    hidden: 96
    width: 96
    schedule: &short {epochs: 10, rate: 0.004}
    correlation_schedule: {epochs: 2}
    fusion_schedule: {epochs: 3}
    joint_schedule: null
  completion: {channels: 249, hidden: 128, width: 64, components: 6, variational: true, schedule: *short}
  patches: {channels: 249, schedule: *short}

tables:
  "MCFormer: modules":
    model: mcformer
    seeds: 3
    rows:
      class token only, two reading layers: {layers: 2, global_correlation: false, local_correlation: false}
      class token only: {global_correlation: false, local_correlation: false}
      with both correlations: {}
      and a last stage in which the encoder learns too:
        joint_schedule: {epochs: 4, rate: 0.001, vessels: 32, windows: 2}
  "MCFormer: sizes":
    model: mcformer
    rows:
      3 parts, attention, 32 landmarks: {}
      5 parts: {parts: 5}
      addition: {fusion: addition}
      concatenation: {fusion: concatenation}
      5 landmarks: {landmarks: 5}
  "Completion: modules, each added to those above it":
    model: completion
    seeds: 3
    rows:
      one stream: {streams: single, temporal: false, graph_prior: false, variational: false, stream_gate: false}
      two streams, decorrelated: {temporal: false, graph_prior: false, variational: false, stream_gate: false}
      BiLSTM: {graph_prior: false, variational: false, stream_gate: false}
      graph prior: {variational: false, stream_gate: false}
      variational posterior: {stream_gate: false}
      stream gate: {}
  "Completion: sizes":
    model: completion
    rows:
      4 crops, 6 components: {}
      1 crop: {window: 1}
      2 crops: {window: 2}
      6 crops: {window: 6}
      3 components: {components: 3}
      10 components: {components: 10}
      adversarial streams: {streams: adversarial}
  Patch matching:
    model: patches
    rows: {patch head: {}}
