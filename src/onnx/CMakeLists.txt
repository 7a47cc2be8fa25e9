target_sources(wf_core PRIVATE arithmetic.c attributes.c boards.c constants.c external.c linear.c
               load.c norms.c operators.c place.c pointwise.c ports.c products.c proto.c
               rearrange.c refusals.c reshape.c slices.c value.c)
