format: createml
