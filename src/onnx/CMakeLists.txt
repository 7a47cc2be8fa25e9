target_sources(wf_core PRIVATE arithmetic.c attention.c attributes.c boards.c borders.c broadcast.c
               constants.c einsum.c external.c fills.c formulas.c indexing.c layouts.c linear.c load.c
               names.c norms.c operators.c place.c pointwise.c ports.c products.c proto.c
               rearrange.c recognise.c reductions.c refusals.c reshape.c slices.c tables.c value.c)
