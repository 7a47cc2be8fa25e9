set(goldens ../support/goldens.c ../support/npy.c)

wf_test(host_goldens goldens.c ${goldens} LABELS host)
