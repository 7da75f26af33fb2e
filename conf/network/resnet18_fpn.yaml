# ResNet-18 with ImageNet weights, under a feature pyramid with one anchor a cell.
defaults: [parts/resnet18_backbone, parts/pyramid, _self_]
neck: {p2: {from: stage1}, p3: {from: stage2}, p4: {from: stage3}, p5: {from: stage4}}
