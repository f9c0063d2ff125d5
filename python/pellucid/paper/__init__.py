"""The tables and figures of arXiv 2608.15144, for any prior and folder of images.

python -m pellucid.paper FOLDER -o OUT --prior ffhq
"""
