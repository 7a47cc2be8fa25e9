target_sources(wf_core PRIVATE detect.c katago_layers.c katago_load.c katago_records.c lc0_file.c
               lc0_graph.c lc0_header.c lc0_layer.c lc0_load.c lc0_net.c lc0_random.c leela_zero.c
               load.c protobuf.c source.c tokens.c)
