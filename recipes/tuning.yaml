# For choosing settings: every sixth of AN4's training speakers is held out and scored.
extends: elastic-short.yaml
hold_out: [fclc, fkai, fnsv, fwxs, mcfl, mdxn, mfaa, mjgk, mmal, mnfe, mscg2, msrb]
