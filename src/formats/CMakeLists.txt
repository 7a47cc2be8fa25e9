target_sources(wf_core PRIVATE
    detect.c leela_zero.c load.c protobuf.c source.c tokens.c
    katago/layers.c katago/load.c katago/records.c katago/transformer.c
    lc0/file.c lc0/graph.c lc0/header.c lc0/heads.c lc0/layer.c lc0/load.c lc0/net.c lc0/nodes.c
    lc0/transformer.c
    random/draws.c random/katago.c random/lc0_tower.c random/lc0_transformer.c random/spec.c)
