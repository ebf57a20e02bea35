from assay.worker.server import main

main()
