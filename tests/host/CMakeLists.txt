set(goldens ../support/goldens.c ../support/npy.c)

wf_test(host_goldens goldens.c ${goldens} LABELS host)
wf_test(host_chess_rules chess_rules.c LABELS host)
wf_test(host_chess_encode chess_encode.c LABELS host)
wf_test(host_chess_goldens chess_goldens.c ${goldens} LABELS host)
