format: lst
